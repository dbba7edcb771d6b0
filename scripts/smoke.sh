#!/usr/bin/env bash
# In a throwaway resource group: replaces a VM, creates a private endpoint, checks that the IP
# outlived the VM and that the endpoint is in DNS, and deletes the group. On Azure, this is billed.
#
# Usage: scripts/smoke.sh [--deployed]
#   --deployed      deploy the app and wait for it to act, in place of running `moorings sync`
#   SMOKE_LOCATION  default: eastus
#   SMOKE_SIZE      default: Standard_D2s_v5
set -euo pipefail
source "$(dirname "$0")/common.sh"
PATH=$PATH:$root/.tools/bin

deployed=''
case ${1-} in
  '') ;;
  --deployed) deployed=yes ;;
  --help | -h) usage && exit ;;
  *) refuse "Unknown option $1. See --help." ;;
esac

prepare
name=smoke$(od -An -N6 -tx1 /dev/urandom | tr -d ' \n')
group=moorings-$name location=${SMOKE_LOCATION:-eastus} zone=smoke.internal
home=/subscriptions/$subscription/resourceGroups/$group
subnet=$home/providers/Microsoft.Network/virtualNetworks/main/subnets/vms
stable_ip=10.0.0.100
work=$(mktemp -d)
export MOORINGS_CONFIG=$work/moorings.yaml

clean_up() {
  say "Deleting $group"
  [ -z "$deployed" ] || "$root/scripts/remove.sh" --group "$group" >/dev/null || say "Some roles may be left."
  rm -rf "$work"
  az group delete --name "$group" --yes
}

# A NIC of its own, and a tag that asks for the stable one.
create_vm() {
  az vm create --resource-group "$group" --name "$1" --tags moorings-nic=db --subnet "$subnet" \
    --image Canonical:ubuntu-24_04-lts:server:latest --size "${SMOKE_SIZE:-Standard_D2s_v5}" \
    --nsg '' --public-ip-address '' --admin-username smoke --ssh-key-values "$work/key.pub" --output none
}

vm_state() {
  az vm show --resource-group "$group" --name "$1" --show-details \
    --query "join(' ', [privateIps, powerState])" --output tsv
}

record() {
  az network private-dns record-set a list --resource-group "$group" --zone-name "$zone" \
    --query "[?name=='files'].aRecords[].ipv4Address" --output tsv
}

# expect WHAT WANTED COMMAND...: the app gets ten minutes; after a sync it must hold at once.
expect() {
  local what=$1 wanted=$2 deadline=$((SECONDS + 600)) found
  shift 2
  until found=$("$@") && [ "$found" = "$wanted" ]; do
    if [ -z "$deployed" ] || [ $SECONDS -gt $deadline ]; then
      say "FAILED: $what: wanted '$wanted', found '$found'"
      exit 1
    fi
    sleep 15
  done
  echo "ok: $what: $found"
}

let_moorings_act() { [ -n "$deployed" ] || "$python" -m moorings sync >/dev/null; }

cat >"$MOORINGS_CONFIG" <<EOF
scope: [$home]
cloud: $(az cloud show --query name --output tsv)
installation: $name
nics: {settle: 0}
endpoints:
  - match: {name: files}
    publish: [{dnsZone: $group/$zone}]
EOF
ssh-keygen -q -t rsa -N '' -f "$work/key"

say "Building $group in subscription $subscription"
az group create --name "$group" --location "$location" --output none
trap clean_up EXIT
az network vnet create --resource-group "$group" --name main --address-prefixes 10.0.0.0/16 \
  --subnet-name vms --subnet-prefixes 10.0.0.0/24 --output none
az network nic create --resource-group "$group" --name db --subnet "$subnet" \
  --private-ip-address "$stable_ip" --output none
az network private-dns zone create --resource-group "$group" --name "$zone" --output none
[ -z "$deployed" ] || "$root/scripts/deploy.sh" --group "$group"

create_vm db-1
let_moorings_act
expect "db-1 runs on the stable IP" "$stable_ip VM running" vm_state db-1

say "Replacing db-1 with db-2, and creating an endpoint"
create_vm db-2
az vm delete --resource-group "$group" --name db-1 --yes
account=$(az resource create --resource-group "$group" --name "$name" --api-version 2023-01-01 \
  --resource-type Microsoft.Storage/storageAccounts --query id --output tsv --is-full-object \
  --properties "{\"location\": \"$location\", \"kind\": \"StorageV2\", \"sku\": {\"name\": \"Standard_LRS\"}}")
endpoint_ip=$(az network private-endpoint create --resource-group "$group" --name files --subnet "$subnet" \
  --private-connection-resource-id "$account" --group-id blob --connection-name files \
  --query 'customDnsConfigs[0].ipAddresses[0]' --output tsv)
let_moorings_act
expect "db-2 runs on the stable IP" "$stable_ip VM running" vm_state db-2
expect "files.$zone names the endpoint" "${endpoint_ip:?Azure gave the endpoint no IP}" record
