# gangsat for the cluster's own kube-scheduler. It takes further steps: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests.yaml
images:
  - name: gangsat
    newName: gangsat  # no image is published: name the one that you pushed
