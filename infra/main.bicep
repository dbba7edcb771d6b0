metadata description = 'The app and all that it owns. scripts/deploy.sh follows this with access.bicep and events.bicep.'

@description('Starts the name of each resource.')
@minLength(2)
@maxLength(24)
param name string = 'moorings'

param location string = resourceGroup().location

@description('Who hears of an alert.')
param alertEmails array = []

@description('A subnet delegated to Microsoft.App/environments, through which to reach private vaults and clusters.')
param subnetId string = ''

param tags object = {}

var unique = uniqueString(resourceGroup().id, name)

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: name
  location: location
  tags: tags
}

module storage 'modules/storage.bicep' = {
  name: '${name}-storage'
  params: {
    name: 'moorings${unique}'
    location: location
    tags: tags
    principalId: identity.properties.principalId
  }
}

module deadLetters 'modules/dead-letters.bicep' = {
  name: '${name}-dead-letters'
  params: { name: 'mooringsdl${unique}', location: location, tags: tags }
}

module monitoring 'modules/monitoring.bicep' = {
  name: '${name}-monitoring'
  params: { name: name, location: location, tags: tags, principalId: identity.properties.principalId }
}

module app 'modules/app.bicep' = {
  name: '${name}-app'
  params: {
    name: '${name}-${unique}'
    location: location
    tags: tags
    identityId: identity.id
    clientId: identity.properties.clientId
    storageAccount: storage.outputs.name
    serviceUrls: storage.outputs.serviceUrls
    packageUrl: storage.outputs.packageUrl
    insightsName: monitoring.outputs.insightsName
    subnetId: subnetId
  }
}

module workbook 'modules/workbook.bicep' = {
  name: '${name}-workbook'
  params: { name: name, location: location, tags: tags, insightsId: monitoring.outputs.insightsId }
}

module alerts 'modules/alerts.bicep' = {
  name: '${name}-alerts'
  params: {
    name: name
    location: location
    tags: tags
    insightsId: monitoring.outputs.insightsId
    emails: alertEmails
  }
}

output appName string = app.outputs.name
output intakeId string = app.outputs.intakeId
output principalId string = identity.properties.principalId
output storageAccount string = storage.outputs.name
output deadLetterAccountId string = deadLetters.outputs.id
output actionGroupId string = alerts.outputs.actionGroupId
