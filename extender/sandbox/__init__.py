"""A real control plane on loopback, without kubelets: for the demo, tests and benchmarks.

Every piece is synchronous and is started on its own: a `ControlPlane` (etcd and API servers), an
`Extender`, a `KubeScheduler` and a stand-in `Kubelet`. `assembly` puts the usual ones together.
"""
