# Raise the version with each release of your charts: the hub shows it as desiredVersion and currentVersion.
version: 1.0.0
components:
  - name: console
    enabled: true
  - name: reports
    enabled: true
  - name: backup
    enabled: false
    namespaces: [hub-backup]
