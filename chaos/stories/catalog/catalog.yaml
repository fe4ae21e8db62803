version: 1.0.0
components:
  - name: console
    enabled: true
  - name: reports
    enabled: false
