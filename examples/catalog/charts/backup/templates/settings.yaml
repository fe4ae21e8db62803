apiVersion: v1
kind: ConfigMap
metadata:
  name: backup
  namespace: hub-backup
data:
  hubNamespace: {{ quote .Release.Namespace }}
