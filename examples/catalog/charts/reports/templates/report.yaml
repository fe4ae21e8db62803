apiVersion: example.hubstep.io/v1
kind: Report
metadata:
  name: fleet-health
  annotations:
    # Created once, and then the user's to edit.
    installer.open-cluster-management.io/is-editable: "true"
spec:
  schedule: "0 6 * * *"
