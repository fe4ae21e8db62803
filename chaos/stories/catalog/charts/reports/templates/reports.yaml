apiVersion: v1
kind: ConfigMap
metadata:
  name: reports
data:
  from: chart
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reports
