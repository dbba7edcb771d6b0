#!/usr/bin/env bash
# Deletes what an installation has outside its resource group: event subscriptions, their alert,
# role assignments and custom roles. Nothing that Moorings looked after is touched.
#
# Usage: scripts/remove.sh --group NAME [--subscription ID] [--config FILE]
set -euo pipefail
source "$(dirname "$0")/common.sh"

group='' subscription='' config=${MOORINGS_CONFIG:-moorings.yaml}
while [ $# -gt 0 ]; do
  case $1 in
    --help | -h) usage && exit ;;
    --group) group=${2-} ;;
    --subscription) subscription=${2-} ;;
    --config) config=${2-} ;;
    *) refuse "Unknown option $1. See --help." ;;
  esac
  [ -n "${2-}" ] || refuse "$1 needs a value."
  shift 2
done
[ -n "$group" ] || refuse "Name the app's resource group with --group. See --help."

prepare
principal=$(az deployment group show --subscription "$subscription" --resource-group "$group" \
  --name moorings --query properties.outputs.principalId.value --output tsv)
[ -n "$principal" ] || refuse "The deployment in $group did not finish, so it granted nothing outside it."

urls=$(derive --outside-of "$principal")
while read -r url; do
  [ -n "$url" ] || continue
  say "Deleting ${url%\?*}"
  az rest --method delete --url "$url" --output none </dev/null
done <<<"$urls"

printf 'The app can do nothing more. To delete it and all else in its group:  az group delete --subscription %s --name %q\n' \
  "$subscription" "$group"
