<#
.SYNOPSIS
Makes an IIS site start phpgate and hand all its requests to it.

.DESCRIPTION
Run it as administrator, with HttpPlatformHandler 1.2 installed and phpgate.exe and iis.ini in
C:\Program Files\phpgate. The site is pointed at a folder that holds only web.config. Its application pool, whose
account runs the gate and PHP, is set to stay up; give the site a pool of its own.

.EXAMPLE
.\setup.ps1 -Site 'Default Web Site'
#>
#Requires -RunAsAdministrator
#Requires -Modules WebAdministration
param(
    [Parameter(Mandatory)] [string] $Site,
    [string] $Folder = "$env:SystemDrive\inetpub\phpgate-host"
)
$ErrorActionPreference = 'Stop'

if (-not (Get-WebGlobalModule -Name httpPlatformHandler)) { throw 'IIS lacks HttpPlatformHandler. Install it from iis.net.' }
$website = Get-Website | Where-Object Name -EQ $Site
if (-not $website) { throw "IIS has no site named '$Site'. Get-Website lists them." }

$pool = "IIS:\AppPools\$($website.applicationPool)"
# Each restart loses the warm workers and what the gate has learnt.
Set-ItemProperty $pool -Name processModel.idleTimeout -Value '00:00:00'
Set-ItemProperty $pool -Name recycling.periodicRestart.time -Value '00:00:00'
# Two gates at once would both want the status port.
Set-ItemProperty $pool -Name recycling.disallowOverlappingRotation -Value $true
# Gives the account a temporary folder of its own.
Set-ItemProperty $pool -Name processModel.loadUserProfile -Value $true

Set-WebConfiguration -PSPath 'MACHINE/WEBROOT/APPHOST' -Location $Site -Filter 'system.webServer/handlers' `
    -Metadata overrideMode -Value Allow

$source = 'HKLM:\SYSTEM\CurrentControlSet\Services\EventLog\Application\phpgate'
if (-not (Test-Path $source)) {
    New-EventLog -LogName Application -Source phpgate -MessageResourceFile "$env:ProgramFiles\phpgate\phpgate.exe"
}

New-Item -ItemType Directory -Force -Path $Folder | Out-Null
if (-not (Test-Path "$Folder\web.config")) { Copy-Item "$PSScriptRoot\web.config" $Folder }
$before = $website.physicalPath
Set-ItemProperty "IIS:\Sites\$Site" -Name physicalPath -Value $Folder
"'$Site' now goes to phpgate. To undo that, set its physical path back to $before."
