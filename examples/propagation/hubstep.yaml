# hubstep run --kubeconfig karmada.kubeconfig --config examples/propagation/hubstep.yaml
controllers:
  propagation:
    preemption: true
    # Beyond the default workload, networking and ConfigMap kinds.
    extraKinds:
      - Secret
      - apiVersion: cert-manager.io/v1
        kind: Certificate
        plural: certificates
