apiVersion: v2
name: berth
description: A kube-scheduler distribution that puts pods where they can run and finish.
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [scheduler, multi-arch, batch, kuberay, karpenter]
