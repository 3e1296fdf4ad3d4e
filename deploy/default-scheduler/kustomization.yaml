# gangsat for the cluster's own kube-scheduler. It takes further steps: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - manifests.yaml
components:
  - ../releases/1.34  # your cluster's release
images:
  - name: gangsat
    newName: gangsat  # no image is published: name the one that you pushed
