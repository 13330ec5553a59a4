# Budgets reset at 00:00 in Tokyo, and the impression log spikes. The consumer waits on its database at 20% CPU,
# so CPU alone would never move. A node and a warm JVM take 10 minutes, so the pods start 15 minutes ahead.
apiVersion: forewarm.dev/v1alpha1
kind: ScalingPolicy
metadata:
  name: imp-writer
spec:
  scaleTargetRef:
    name: imp-writer
  minReplicas: 4
  maxReplicas: 40
  timeZone: Asia/Tokyo
  windows:
    - name: budget-reset
      start: "0 0 * * *"
      end: "20 1 * * *"
      lead: 15m
      minReplicas: 40
  cpu:
    targetUtilization: 60
  queues:
    - name: imps
      pubsub:
        project: ads
        subscription: imp-log
      maxAge: 10s
      ratePerReplica: 100
  warmup:
    period: 5m
    # For pods with the label forewarm.dev/policy: imp-writer. A cold JVM then holds only a few messages.
    gate: {}
  fallback:
    minReplicas: 20
