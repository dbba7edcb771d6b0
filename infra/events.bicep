metadata description = 'Sends one subscription\'s events to the published app. Deployed to the group of its system topic.'

param intakeId string
param deadLetterAccountId string
param actionGroupId string

@description('Each filter, by the name of its event subscription. scripts/deploy.sh derives them from moorings.yaml.')
param filters object

param topicName string

@description('The object ID of an existing topic\'s identity. If empty, the topic is created.')
param topicPrincipalId string = ''

@description('The resource ID of that identity, if it is user-assigned.')
param topicIdentityId string = ''

param alertName string

var storageBlobDataContributor = 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'
var account = split(deadLetterAccountId, '/')

module newTopic 'modules/topic.bicep' = if (empty(topicPrincipalId)) {
  name: 'moorings-topic'
  params: { name: topicName }
}

module deadLetterAccess 'modules/assignment.bicep' = {
  name: 'moorings-dead-letters-${uniqueString(subscription().id)}'
  scope: resourceGroup(account[2], account[4])
  params: {
    scopeId: toLower(deadLetterAccountId)
    principalId: empty(topicPrincipalId) ? newTopic.outputs.principalId : topicPrincipalId
    definitionId: subscriptionResourceId(account[2], 'Microsoft.Authorization/roleDefinitions', storageBlobDataContributor)
  }
}

resource topic 'Microsoft.EventGrid/systemTopics@2022-06-15' existing = {
  name: topicName
}

@batchSize(1)
resource subscriptions 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = [
  for each in items(filters): {
    parent: topic
    name: each.key
    properties: {
      filter: each.value
      eventDeliverySchema: 'EventGridSchema'
      destination: {
        endpointType: 'AzureFunction'
        properties: { resourceId: intakeId, maxEventsPerBatch: 1 }
      }
      // The sweep stands in for a late event, so an hour is long enough, and the alert comes soon.
      retryPolicy: { maxDeliveryAttempts: 30, eventTimeToLiveInMinutes: 60 }
      deadLetterWithResourceIdentity: {
        identity: empty(topicIdentityId)
          ? { type: 'SystemAssigned' }
          : { type: 'UserAssigned', userAssignedIdentity: topicIdentityId }
        deadLetterDestination: {
          endpointType: 'StorageBlob'
          properties: { resourceId: deadLetterAccountId, blobContainerName: 'dead-letters' }
        }
      }
    }
    dependsOn: [deadLetterAccess]
  }
]

resource deadLettered 'Microsoft.Insights/metricAlerts@2018-03-01' = {
  name: alertName
  location: 'global'
  properties: {
    description: 'Event Grid could not deliver events to Moorings. The sweep makes up for them; find out why.'
    severity: 2
    enabled: true
    scopes: [topic.id]
    evaluationFrequency: 'PT5M'
    windowSize: 'PT15M'
    criteria: {
      'odata.type': 'Microsoft.Azure.Monitor.SingleResourceMultipleMetricCriteria'
      allOf: [
        {
          criterionType: 'StaticThresholdCriterion'
          name: 'dead-lettered'
          metricName: 'DeadLetteredCount'
          dimensions: [
            { name: 'EventSubscriptionName', operator: 'Include', values: map(items(filters), each => each.key) }
          ]
          timeAggregation: 'Total'
          operator: 'GreaterThan'
          threshold: 0
        }
      ]
    }
    actions: [{ actionGroupId: actionGroupId }]
  }
  dependsOn: [subscriptions]
}
