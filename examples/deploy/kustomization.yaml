# UNTRIED: these manifests render, but have not been applied to a cluster.
#
#   age-keygen -o identity.key
#   kubectl create secret generic duduclaw-identity --from-file=identity.key
#   kubectl create secret generic duduclaw-env --from-env-file=duduclaw.env   # the variables in duduclaw.cue
#   kubectl apply -k examples/deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes.yaml]
images:
  - {name: duduclaw, newName: registry.example.com/duduclaw, newTag: dev}
configMapGenerator:
  - name: duduclaw-config
    files: [duduclaw.cue]
    options: {disableNameSuffixHash: true} # serve follows an edit without a restart
