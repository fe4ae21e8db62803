apiVersion: example.hubstep.io/v1
kind: Banner
metadata: { name: upgrade, namespace: default }
spec: { text: Upgrade tonight, until: "2100-01-01T00:00:00Z" }
