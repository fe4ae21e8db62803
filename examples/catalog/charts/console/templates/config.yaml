apiVersion: v1
kind: ServiceAccount
metadata:
  name: console
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: console
data:
  TITLE: {{ quote .Values.title }}
