# Copy this to hubstep.yaml and put in your hub. docs/configuration.md lists every field.
name: hubstep

hub:
  server: https://hub.example.com:6443
  # caFile: hub-ca.pem

controllers:
  addons:

alarms:
  emails: []
