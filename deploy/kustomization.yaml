# gangsat beside a second kube-scheduler. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds/compositepodgroups.yaml
  - crds/leaderstates.yaml
  - crds/podgroups.yaml
  - crds/teams.yaml
  - crds/usagerecords.yaml
  - account.yaml
  - manifests.yaml
components:
  - releases/1.34  # your cluster's release
images:
  - name: gangsat
    newName: gangsat  # no image is published: name the one that you pushed
