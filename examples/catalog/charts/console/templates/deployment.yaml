apiVersion: apps/v1
kind: Deployment
metadata:
  name: console
spec:
  replicas: {{ .Values.hubconfig.replicaCount }}
  selector:
    matchLabels:
      app: console
  template:
    metadata:
      labels:
        app: console
    spec:
      serviceAccountName: console
      {{- with .Values.global.pullSecret }}
      imagePullSecrets:
        - name: {{ quote . }}
      {{- end }}
      {{- with .Values.hubconfig.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      tolerations:
        {{- range .Values.hubconfig.tolerations }}
        - key: {{ quote .Key }}
          operator: {{ quote .Operator }}
          value: {{ quote .Value }}
          effect: {{ quote .Effect }}
          tolerationSeconds: {{ toJson .TolerationSeconds }}
        {{- end }}
      containers:
        - name: console
          image: {{ quote .Values.global.imageOverrides.console }}
          imagePullPolicy: {{ .Values.global.pullPolicy | default "IfNotPresent" }}
          args: [netexec, --http-port=8080]
          envFrom:
            - configMapRef:
                name: console
          env:
            - name: LOG_LEVEL
              value: info
          ports:
            - name: http
              containerPort: 8080
