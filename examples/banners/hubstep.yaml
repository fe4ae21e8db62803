name: banners
hub:
  server: https://hub.example.com:6443
modules: [controller.ts]
controllers:
  banners:
    prefix: "Notice: "
