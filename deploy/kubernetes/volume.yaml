# The ledger, the registry and the scan cache. SQLite needs a block device: a network file system breaks its locks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cronium
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
