"""A stand-in for the kubelets of every node. It runs some pods as local processes, and pretends for the rest."""
