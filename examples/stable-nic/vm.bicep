// A VM created on its stable NIC, so that neither Moorings nor a redeploy ever restarts it.

@description('From `moorings nic claim <set or NIC> --vm <name>`.')
param nicId string
param name string
param sshPublicKey string
param location string = resourceGroup().location

resource vm 'Microsoft.Compute/virtualMachines@2024-03-01' = {
  name: name
  location: location
  tags: { 'moorings-nic': nicId }
  properties: {
    hardwareProfile: { vmSize: 'Standard_D2s_v5' }
    networkProfile: {
      networkInterfaces: [{ id: nicId, properties: { deleteOption: 'Detach' } }]
    }
    storageProfile: {
      imageReference: { publisher: 'Canonical', offer: 'ubuntu-24_04-lts', sku: 'server', version: 'latest' }
      osDisk: { createOption: 'FromImage', deleteOption: 'Delete' }
    }
    osProfile: {
      computerName: name
      #disable-next-line adminusername-should-not-be-literal
      adminUsername: 'azureuser'
      linuxConfiguration: {
        disablePasswordAuthentication: true
        ssh: { publicKeys: [{ path: '/home/azureuser/.ssh/authorized_keys', keyData: sshPublicKey }] }
      }
    }
  }
}
