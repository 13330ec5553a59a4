{{- /* These select by the port's name alone, since pods gated by `forewarm inject` need have no label. */}}
{{- if and .Values.podMonitoring.enabled .Values.podMonitoring.gates }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
---
apiVersion: monitoring.googleapis.com/v1
kind: {{ ternary "ClusterPodMonitoring" "PodMonitoring" (empty $namespace) }}
metadata:
  name: {{ include "forewarm.name" $ }}-gates
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "forewarm.labels" $ | nindent 4 }}
spec:
  selector: {}
  endpoints:
    - port: forewarm-gate
      interval: {{ $.Values.podMonitoring.interval }}
{{- end }}
{{- end }}
{{- if and .Values.serviceMonitor.enabled .Values.serviceMonitor.gates }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "forewarm.name" . }}-gates
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "forewarm.labels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  namespaceSelector:
    {{- with .Values.watchNamespaces }}
    matchNames: {{ toJson . }}
    {{- else }}
    any: true
    {{- end }}
  selector: {}
  podMetricsEndpoints:
    - port: forewarm-gate
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
