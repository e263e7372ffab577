param suffix string
param location string
param tags object
param identityId string
param identityClientId string
param storageEndpoints { blob: string, queue: string, table: string }
param packageContainerUrl string
param insightsName string
param alwaysReadyPump bool
param instanceMemoryMB int
param maximumInstanceCount int

@secure()
param managementKey string

resource insights 'Microsoft.Insights/components@2020-02-02' existing = {
  name: insightsName
}

// Makes the host run the custom handler on the Node image, which is where `node` comes from.
var featureFlags = 'EnableMcpCustomHandlerPreview'

var appSettings = {
  AzureWebJobsStorage__blobServiceUri: storageEndpoints.blob
  AzureWebJobsStorage__queueServiceUri: storageEndpoints.queue
  AzureWebJobsStorage__tableServiceUri: storageEndpoints.table
  AzureWebJobsStorage__credential: 'managedidentity'
  AzureWebJobsStorage__clientId: identityClientId
  // Lets the app's own code reach the same identity through the default credential chain.
  AZURE_CLIENT_ID: identityClientId
  AzureWebJobsFeatureFlags: featureFlags
  APPLICATIONINSIGHTS_CONNECTION_STRING: insights.properties.ConnectionString
  APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'Authorization=AAD;ClientId=${identityClientId}'
  ...(empty(managementKey) ? {} : { PERDURE_MANAGEMENT_KEY: managementKey })
}

resource plan 'Microsoft.Web/serverfarms@2024-04-01' = {
  name: 'plan-${suffix}'
  location: location
  tags: tags
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

resource app 'Microsoft.Web/sites@2024-04-01' = {
  name: 'func-${suffix}'
  location: location
  // azd finds the app by this tag, which names the service in azure.yaml.
  tags: { ...tags, 'azd-service-name': 'app' }
  kind: 'functionapp,linux'
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identityId}': {} }
  }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    siteConfig: {
      minTlsVersion: '1.2'
      appSettings: map(items(appSettings), setting => { name: setting.key, value: setting.value })
    }
    functionAppConfig: {
      runtime: { name: 'node', version: '22' }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: packageContainerUrl
          authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identityId }
        }
      }
      scaleAndConcurrency: {
        instanceMemoryMB: instanceMemoryMB
        maximumInstanceCount: maximumInstanceCount
        alwaysReady: alwaysReadyPump ? [{ name: 'function:PerdurePump', instanceCount: 1 }] : []
      }
    }
  }
}

output name string = app.name
output featureFlags string = featureFlags
output url string = 'https://${app.properties.defaultHostName}'
