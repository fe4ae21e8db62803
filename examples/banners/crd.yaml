apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: banners.example.hubstep.io
spec:
  group: example.hubstep.io
  scope: Namespaced
  names: { kind: Banner, plural: banners }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [text, until]
              properties:
                text: { type: string }
                until: { type: string, format: date-time }
