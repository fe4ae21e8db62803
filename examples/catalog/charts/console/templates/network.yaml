apiVersion: v1
kind: Service
metadata:
  name: console
spec:
  selector:
    app: console
  ports:
    - name: http
      port: 80
      targetPort: http
---
# The installer leaves this out when spec.networkPolicies.enabled is false.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: console
spec:
  podSelector:
    matchLabels:
      app: console
  ingress:
    - ports:
        - port: http
