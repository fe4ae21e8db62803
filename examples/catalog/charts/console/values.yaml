# Defaults. The installer's values are laid over them.
title: Fleet console
global:
  imageOverrides:
    console: registry.k8s.io/e2e-test-images/agnhost:2.53
hubconfig:
  replicaCount: 1
