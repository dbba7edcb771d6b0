#!/usr/bin/env bash
# Deploys or upgrades Moorings. It is safe to run again.
#
# Usage: scripts/deploy.sh --group NAME [options]
#   --group NAME          the app's resource group, created if need be
#   --location REGION     needed to create it
#   --subscription ID     the app's; default: az's current one
#   --config FILE         default: MOORINGS_CONFIG, or moorings.yaml
#   --parameters FILE     default: infra/main.bicepparam
#   --network-group NAME  a group outside the scope whose subnets, NSGs, public IPs or pools
#                         the NICs use, by name or ID; may be repeated
#   --prune               take away the roles that the configuration no longer needs
set -euo pipefail
source "$(dirname "$0")/common.sh"

group='' location='' subscription='' prune='' network_groups=()
config=${MOORINGS_CONFIG:-moorings.yaml} parameters=$root/infra/main.bicepparam
while [ $# -gt 0 ]; do
  case $1 in
    --help | -h) usage && exit ;;
    --prune) prune=yes && shift && continue ;;
    --group) group=${2-} ;;
    --location) location=${2-} ;;
    --subscription) subscription=${2-} ;;
    --config) config=${2-} ;;
    --parameters) parameters=${2-} ;;
    --network-group) network_groups+=("--network-group=${2-}") ;;
    *) refuse "Unknown option $1. See --help." ;;
  esac
  [ -n "${2-}" ] || refuse "$1 needs a value."
  shift 2
done
[ -n "$group" ] || refuse "Name the app's resource group with --group. See --help."
[ -f "$parameters" ] || refuse "$parameters does not exist."
command -v func >/dev/null || refuse "func is not on PATH. Install Azure Functions Core Tools 4."

ensure_group() {
  local exists
  exists=$(az group exists --subscription "$1" --name "$2" --output tsv)
  [ "$exists" = true ] && return
  [ -n "$location" ] || refuse "The group $2 does not exist. Give --location to have it created."
  az group create --subscription "$1" --name "$2" --location "$location" --output none
}

# A new role takes minutes to reach storage, and a new function to reach Event Grid.
patiently() {
  for _ in 1 2 3 4 5; do
    "$@" && return
    say "Trying again in a minute."
    sleep 60
  done
  "$@"
}

prepare
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

say "1/5 Reading $config"
derive --parameters-to "$work" ${network_groups[@]+"${network_groups[@]}"}

say "2/5 Deploying the app to $group"
ensure_group "$subscription" "$group"
outputs=$(az deployment group create --subscription "$subscription" --resource-group "$group" \
  --name moorings --parameters "$parameters" --output tsv --query 'properties.outputs | join(`"|"`, [
    appName.value, intakeId.value, principalId.value, storageAccount.value,
    deadLetterAccountId.value, actionGroupId.value])')
IFS='|' read -r app intake principal storage dead_letters action_group <<<"$outputs"
location=$(az group show --subscription "$subscription" --name "$group" --query location --output tsv)

say "3/5 Assigning roles"
for file in "$work"/access/*.json; do
  patiently az deployment sub create --subscription "$(basename "$file" .json)" --location "$location" \
    --name "$app" --template-file "$root/infra/access.bicep" \
    --parameters "@$file" --parameters "principalId=$principal" --output none
done

say "4/5 Publishing the code and $config"
mkdir "$work/app"
(cd "$root" && cp -R .funcignore function_app.py functions host.json moorings requirements.txt "$work/app")
cp -- "$config" "$work/app/moorings.yaml"
(cd "$work/app" && patiently func azure functionapp publish "$app" --python --subscription "$subscription" >&2)

# Only now: Event Grid refuses a function that is not published.
say "5/5 Subscribing to events"
shopt -s nullglob
for file in "$work"/events/*/*.json; do
  watched=$(basename "$(dirname "$file")") topic_group=$(basename "$file" .json)
  ensure_group "$watched" "$topic_group"
  patiently az deployment group create --subscription "$watched" --resource-group "$topic_group" \
    --name "$app-events" --template-file "$root/infra/events.bicep" --parameters "@$file" \
    --parameters "intakeId=$intake" "deadLetterAccountId=$dead_letters" "actionGroupId=$action_group" \
    --output none
done

surplus=$(derive --surplus-of "$principal")
while read -r assignment; do
  if [ -n "$assignment" ] && [ -n "$prune" ]; then
    az rest --method delete --url "$assignment?api-version=2022-04-01" --output none </dev/null
  elif [ -n "$assignment" ]; then
    say "No longer needed (--prune takes it away): $assignment"
  fi
done <<<"$surplus"

cat <<EOF
Deployed $app.
To share its journal with the command line, add to $config:  state: $storage
To check it:  moorings doctor --principal $principal
EOF
