# A certificate authority that cert-manager makes in one cluster, and that all production clusters trust.
# Only its certificate travels. Its key stays where it was made.
#
#   kubectl label kubefedcluster -n kube-federation-system eu pki=root
#
# When cert-manager renews it, as after "cmctl renew root-ca", every cluster gets the new certificate and
# restarts the pods that read it.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata:
  name: authority
spec:
  placement:
    clusterSelector:
      matchLabels: {pki: root}
  members:
  - name: issuer
    template:
      apiVersion: cert-manager.io/v1
      kind: Issuer
      metadata: {name: self-signed}
      spec: {selfSigned: {}}
  - name: certificate
    dependsOn: [issuer]
    template:
      apiVersion: cert-manager.io/v1
      kind: Certificate
      metadata: {name: root-ca}
      spec:
        isCA: true
        commonName: Example root
        secretName: root-ca
        issuerRef: {name: self-signed}
  # cert-manager writes this Secret. The member sets no field of it, and only reads it.
  - name: root
    dependsOn: [certificate]
    ownership: Shared
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: root-ca}
    outputs:
    - name: certificate
      value: self.data['tls.crt']
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata:
  name: trust
spec:
  placement:
    clusterSelector:
      matchLabels: {env: prod}
  restartOnConfigChange: true
  members:
  # What is read from a Secret is sensitive, so the bundle is a Secret too.
  - name: bundle
    inputs:
    - {name: root, stack: authority, member: root, output: certificate}
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: trusted-roots}
      data:
        ca.crt: $(fedstack.inputs.root)
  - name: client
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: client}
      spec:
        selector:
          matchLabels: {app: client}
        template:
          metadata:
            labels: {app: client}
          spec:
            containers:
            - name: client
              image: example.com/client:1.0
              volumeMounts: [{name: roots, mountPath: /etc/roots}]
            volumes:
            - name: roots
              secret: {secretName: trusted-roots}
