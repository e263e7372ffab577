@minLength(3)
@maxLength(24)
param name string
param location string
param tags object

@description('The identity that may use the account.')
param principalId string

@description('Who may run the commands. Owning the account gives no access to its data.')
param operatorId string

var queueAndTableRoles = {
  storageQueueDataContributor: '974c5e8b-45b9-4653-ba55-5f855dd0fb88'
  storageTableDataContributor: '0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3'
}
var appRoles = { ...queueAndTableRoles, storageBlobDataOwner: 'b7e6dc6d-f1e8-4753-8033-0f276bb0955b' }
var operatorRoles = { ...queueAndTableRoles, storageBlobDataContributor: 'ba92f5b4-2d11-453d-a403-e96b0029c9fe' }

// The engine creates the hub's own queues, tables and containers.
resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: name
  location: location
  tags: tags
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    allowSharedKeyAccess: false
    allowBlobPublicAccess: false
    defaultToOAuthAuthentication: true
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
  }

  resource blobs 'blobServices' = {
    name: 'default'

    resource packages 'containers' = {
      name: 'app-package'
    }
  }
}

resource assignments 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in items(appRoles): {
    scope: account
    name: guid(account.id, principalId, role.value)
    properties: {
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role.value)
      principalId: principalId
      principalType: 'ServicePrincipal'
    }
  }
]

// Without a principalType, so that any kind will do. Only a principal that was just created needs one.
resource operatorAssignments 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in items(operatorRoles): {
    scope: account
    name: guid(account.id, operatorId, role.value)
    properties: {
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role.value)
      principalId: operatorId
    }
  }
]

output name string = account.name
output endpoints { blob: string, queue: string, table: string } = {
  blob: account.properties.primaryEndpoints.blob
  queue: account.properties.primaryEndpoints.queue
  table: account.properties.primaryEndpoints.table
}
output packageContainerUrl string = '${account.properties.primaryEndpoints.blob}${account::blobs::packages.name}'
