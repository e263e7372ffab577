name: perdure
requiredVersions:
  # Earlier versions always build on Azure, where the generated function folders may be lost.
  azd: ">= 1.23.5"
hooks:
  # azd hides the output of a hook that is not interactive.
  postup:
    posix:
      shell: sh
      interactive: true
      run: |
        echo "Dashboard: $DASHBOARD_URL"
        echo "Its key:   npx perdure key --environment $AZURE_ENV_NAME"
    windows:
      shell: pwsh
      interactive: true
      run: |
        Write-Host "Dashboard: $env:DASHBOARD_URL"
        Write-Host "Its key:   npx perdure key --environment $env:AZURE_ENV_NAME"
services:
  app:
    project: .
    host: function
    language: js
    dist: dist/package
    remoteBuild: false
    hooks:
      prepackage:
        posix:
          shell: sh
          run: npm run build && node infra/stage.mjs
        windows:
          shell: pwsh
          run: npm run build && node infra/stage.mjs
