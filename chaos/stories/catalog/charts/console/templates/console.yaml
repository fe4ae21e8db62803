apiVersion: v1
kind: ConfigMap
metadata:
  name: console
data:
  from: chart
  replicas: "{{ .Values.hubconfig.replicaCount }}"
