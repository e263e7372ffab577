targetScope = 'subscription'

@description('Names the resource group and tags what is in it.')
@minLength(1)
@maxLength(64)
param environmentName string

@description('A region that offers the Flex Consumption plan.')
@metadata({ azd: { type: 'location' } })
param location string

@description('Keeps one instance of the pump running, so that work never waits for a cold start. It is billed while idle.')
param alwaysReadyPump bool = false

@allowed([512, 2048, 4096])
param instanceMemoryMB int = 2048

@description('The most instances that the pump, and separately the HTTP functions, may scale to.')
@minValue(1)
@maxValue(1000)
param maximumInstanceCount int = 40

@description('Opens the management API and the dashboard. If empty, the key kept in the hub is used.')
@secure()
param managementKey string = ''

@description('The object id of the user, group or service principal that may run the perdure commands on the hub.')
param operatorId string = deployer().objectId

var hostJson = any(loadJsonContent('../host.json'))
var dashboardRoute = '${hostJson.?extensions.?http.?routePrefix ?? 'api'}/durabletask/dashboard'
var dashboardPath = join(filter(split(dashboardRoute, '/'), part => !empty(part)), '/')

var suffix = uniqueString(subscription().id, environmentName, location)
var tags = { 'azd-env-name': environmentName }

resource group 'Microsoft.Resources/resourceGroups@2024-03-01' = {
  name: 'rg-${environmentName}'
  location: location
  tags: tags
}

module identity 'identity.bicep' = {
  scope: group
  name: 'identity'
  params: { name: 'id-${suffix}', location: location, tags: tags }
}

module storage 'storage.bicep' = {
  scope: group
  name: 'storage'
  params: {
    name: 'st${suffix}'
    location: location
    tags: tags
    principalId: identity.outputs.principalId
    operatorId: operatorId
  }
}

module monitoring 'monitoring.bicep' = {
  scope: group
  name: 'monitoring'
  params: { suffix: suffix, location: location, tags: tags, principalId: identity.outputs.principalId }
}

module app 'function-app.bicep' = {
  scope: group
  name: 'function-app'
  params: {
    suffix: suffix
    location: location
    tags: tags
    identityId: identity.outputs.id
    identityClientId: identity.outputs.clientId
    storageEndpoints: storage.outputs.endpoints
    packageContainerUrl: storage.outputs.packageContainerUrl
    insightsName: monitoring.outputs.insightsName
    alwaysReadyPump: alwaysReadyPump
    instanceMemoryMB: instanceMemoryMB
    maximumInstanceCount: maximumInstanceCount
    managementKey: managementKey
  }
}

output AZURE_RESOURCE_GROUP string = group.name
output FUNCTION_APP_NAME string = app.outputs.name
output FUNCTION_APP_URL string = app.outputs.url
output STORAGE_ACCOUNT_NAME string = storage.outputs.name
output DASHBOARD_URL string = '${app.outputs.url}/${dashboardPath}'

// With FUNCTION_APP_NAME, what `perdure <command> --environment <name>` needs to know of the app.
output STORAGE_BLOB_URI string = storage.outputs.endpoints.blob
output STORAGE_QUEUE_URI string = storage.outputs.endpoints.queue
output STORAGE_TABLE_URI string = storage.outputs.endpoints.table
output STORAGE_TENANT_ID string = subscription().tenantId
output AzureWebJobsFeatureFlags string = app.outputs.featureFlags
