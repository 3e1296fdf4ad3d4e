apiVersion: v2
name: gangsat
description: All-or-nothing scheduling with the fewest victims, for the stock kube-scheduler
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
