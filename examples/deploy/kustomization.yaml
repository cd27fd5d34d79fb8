# UNTRIED: these manifests render, but have not been applied to a cluster.
#
# Keep both files of secrets out of the checkout, which is the image's build context,
# and back identity.key up: nothing else opens the store's sealed data or an export.
#
#   age-keygen -o ~/identity.key
#   kubectl create secret generic duduclaw-identity --from-file="$HOME/identity.key"
#   kubectl create secret generic duduclaw-env --from-env-file="$HOME/duduclaw.env"   # the variables in duduclaw.cue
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
