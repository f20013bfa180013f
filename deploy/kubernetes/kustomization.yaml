apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cronium
resources:
  - volume.yaml
  - dispatcher.yaml
  - watch.yaml
  - network.yaml
configMapGenerator:
  - name: cronium-settings
    literals: # any setting, as CRONIUM_<NAME>; credentials go in the Secret cronium-credentials
      - CRONIUM_SCAN=true # or else CRONIUM_REGISTRY=https://github.com/acme/cronium-registry.git
      # - CRONIUM_ORG=acme # needed with a token, or a public App
      # - CRONIUM_API_URL=https://HOST/api/v3 # for Enterprise Server
      - CRONIUM_COMMIT_STATUSES=true
      - CRONIUM_LISTEN=0.0.0.0:8080
      - CRONIUM_LOG_FORMAT=json
images:
  - name: cronium
    newName: registry.example.com/cronium # where you pushed the image of ../Dockerfile
    newTag: "1"
