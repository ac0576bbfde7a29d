# One learner on a node that may vanish. Each new pod goes on from the mirror.
# Checked only against Kubernetes' schema: it has not run on a cluster.
#   kubectl create secret generic r2d2-storage --from-env-file=keys.env   # AWS_ACCESS_KEY_ID, ...
#   kubectl apply -f launch/kubernetes.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: r2d2
spec:
  backoffLimit: 6
  podReplacementPolicy: Failed # The old pod finishes its last upload first.
  podFailurePolicy:
    rules:
      - action: Ignore # A preemption is no failure.
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 120 # For a last checkpoint and its upload.
      containers:
        - name: learner
          image: your-image # With r2d2[gpu,s3], your simulator and your config.
          command: [r2d2, train]
          args:
            - cartpole-impala
            - checkpoint.mirror=s3://your-bucket/runs/first
            - checkpoint.every_seconds=120
            - --run-dir=/scratch/run
            - --resume-or-start
          envFrom:
            - secretRef: {name: r2d2-storage}
          resources:
            # A pod that passes its own limit of disk has failed, and counts toward backoffLimit.
            # Without one it would fill the node, whose evictions count as preemptions.
            requests: {ephemeral-storage: 64Gi}
            limits: {cpu: "8", memory: 16Gi, ephemeral-storage: 64Gi, nvidia.com/gpu: "1"}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
      volumes:
        - {name: scratch, emptyDir: {sizeLimit: 60Gi}}
