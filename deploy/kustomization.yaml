# gangsat beside a second kube-scheduler. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds/compositepodgroups.yaml
  - crds/leaderstates.yaml
  - crds/podgroups.yaml
  - crds/teams.yaml
  - manifests.yaml
images:
  - name: gangsat
    newName: gangsat  # no image is published: name the one that you pushed
  - name: registry.k8s.io/kube-scheduler
    newTag: v1.34.3  # your cluster's release
