replicas: 1
maxMemory: 64mb
