<#
.SYNOPSIS
Makes an IIS site hand all its requests to phpgate on 127.0.0.1:8080.

.DESCRIPTION
Run it as administrator, with URL Rewrite 2.1 and Application Request Routing 3 installed. The site is pointed at a
folder that holds only web.config, so IIS can never serve the PHP source, and the application's own web.config stays
as it is. The proxy settings are ARR's, and apply to every site on this server.

.EXAMPLE
.\setup.ps1 -Site 'Default Web Site'
#>
#Requires -RunAsAdministrator
#Requires -Modules WebAdministration
param(
    [Parameter(Mandatory)] [string] $Site,
    [string] $Folder = "$env:SystemDrive\inetpub\phpgate-front"
)
$ErrorActionPreference = 'Stop'
$server = 'MACHINE/WEBROOT/APPHOST'

foreach ($module in 'RewriteModule', 'ApplicationRequestRouting') {
    if (-not (Get-WebGlobalModule -Name $module)) { throw "IIS lacks $module. Install it from iis.net." }
}
$website = Get-Website | Where-Object Name -EQ $Site
if (-not $website) { throw "IIS has no site named '$Site'. Get-Website lists them." }

$proxy = [ordered]@{
    enabled                             = $true
    preserveHostHeader                  = $true      # the gate chooses the site by Host
    reverseRewriteHostInResponseHeaders = $false     # or redirects to other hosts are changed
    minResponseBuffer                   = 0          # streamed replies pass at once
    responseBufferLimit                 = 0
    timeout                             = '00:05:10' # just above php.request_timeout
}
foreach ($name in $proxy.Keys) {
    Set-WebConfigurationProperty -PSPath $server -Filter 'system.webServer/proxy' -Name $name -Value $proxy[$name]
}

$allowed = 'system.webServer/rewrite/allowedServerVariables'
if (-not (Get-WebConfiguration -PSPath $server -Filter "$allowed/add[@name='HTTP_X_FORWARDED_PROTO']")) {
    Add-WebConfiguration -PSPath $server -Filter $allowed -Value @{ name = 'HTTP_X_FORWARDED_PROTO' }
}

New-Item -ItemType Directory -Force -Path $Folder | Out-Null
if (-not (Test-Path "$Folder\web.config")) { Copy-Item "$PSScriptRoot\web.config" $Folder }
$before = $website.physicalPath
Set-ItemProperty "IIS:\Sites\$Site" -Name physicalPath -Value $Folder
"'$Site' now goes to phpgate. To undo that, set its physical path back to $before."
