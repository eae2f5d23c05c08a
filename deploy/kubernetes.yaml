# The services of compose.yaml, for Kubernetes. An optional secret, "omnibooth", holds HF_TOKEN and any keys.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteMany] # its file locks must work across nodes, as those of NFSv4 and CephFS do
  resources: {requests: {storage: 10Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: booth}
spec:
  replicas: 2 # each has a Service below, and a line in nginx.conf
  serviceName: booth
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: booth}}
  template:
    metadata: {labels: {app: booth}}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: booth
          image: omnibooth
          env:
            - {name: OMNIBOOTH_PROFILE, value: /etc/omnibooth/profile.toml}
            - {name: OMNIBOOTH_PUBLIC, value: "1"}
            - {name: FORWARDED_ALLOW_IPS, value: "*"} # the NetworkPolicy lets only nginx in
          envFrom: [{secretRef: {name: omnibooth, optional: true}}]
          resources: {requests: {cpu: 4, memory: 4Gi}}
          startupProbe: {httpGet: {path: /health/live, port: 7860}, periodSeconds: 2, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /health/live, port: 7860}, timeoutSeconds: 10}
          livenessProbe: {httpGet: {path: /health/live, port: 7860}, timeoutSeconds: 10, failureThreshold: 6}
          volumeMounts:
            - {name: profile, mountPath: /etc/omnibooth}
            - {name: data, mountPath: /home/booth/.local}
            - {name: models, mountPath: /home/booth/.cache}
      volumes:
        - {name: profile, configMap: {name: profile}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
  volumeClaimTemplates:
    - metadata: {name: models}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: booth-0}
spec:
  selector: {statefulset.kubernetes.io/pod-name: booth-0}
  ports: [{port: 7860}]
---
apiVersion: v1
kind: Service
metadata: {name: booth-1}
spec:
  selector: {statefulset.kubernetes.io/pod-name: booth-1}
  ports: [{port: 7860}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: booth}
spec:
  podSelector: {matchLabels: {app: booth}}
  ingress: [{from: [{podSelector: {matchLabels: {app: nginx}}}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nginx}
spec:
  selector: {matchLabels: {app: nginx}}
  template:
    metadata: {labels: {app: nginx}}
    spec:
      containers:
        - name: nginx
          image: nginx:1.28
          readinessProbe: {tcpSocket: {port: 8443}}
          volumeMounts:
            - {name: config, mountPath: /etc/nginx/conf.d}
            - {name: tls, mountPath: /etc/nginx/tls}
      volumes:
        - {name: config, configMap: {name: nginx}}
        - {name: tls, secret: {secretName: tls}}
---
apiVersion: v1
kind: Service
metadata: {name: nginx}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local # so that nginx sees each visitor's own address
  selector: {app: nginx}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat}
spec:
  strategy: {type: Recreate} # a second pod would need a second card
  selector: {matchLabels: {app: chat}}
  template:
    metadata: {labels: {app: chat}}
    spec:
      enableServiceLinks: false
      containers:
        - name: chat
          image: vllm/vllm-openai:v0.30.0
          command: [vllm, serve]
          args:
            - google/gemma-4-E2B-it
            - --max-model-len=8192
            - --max-num-seqs=64
            - '--limit-mm-per-prompt={"image": 4, "audio": 0, "video": 0}'
            - --enable-auto-tool-choice
            - --tool-call-parser=gemma4
          env: [{name: VLLM_NO_USAGE_STATS, value: "1"}]
          envFrom: [{secretRef: {name: omnibooth, optional: true}}]
          resources: {limits: {nvidia.com/gpu: 1}}
          startupProbe: {httpGet: {path: /health, port: 8000}, periodSeconds: 10, failureThreshold: 180}
          livenessProbe: {httpGet: {path: /health, port: 8000}, timeoutSeconds: 10}
          volumeMounts: [{name: shm, mountPath: /dev/shm}]
      volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 8Gi}}]
---
apiVersion: v1
kind: Service
metadata: {name: chat}
spec:
  selector: {app: chat}
  ports: [{port: 8000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: speech}
spec:
  strategy: {type: Recreate} # a second pod would need a second card
  selector: {matchLabels: {app: speech}}
  template:
    metadata: {labels: {app: speech}}
    spec:
      enableServiceLinks: false
      containers:
        - name: speech
          image: vllm/vllm-omni:v0.30.0
          command: [vllm, serve]
          args: [Qwen/Qwen3-TTS-12Hz-0.6B-Base, --omni, --port=8000]
          env: [{name: VLLM_NO_USAGE_STATS, value: "1"}]
          envFrom: [{secretRef: {name: omnibooth, optional: true}}]
          resources: {limits: {nvidia.com/gpu: 1}}
          startupProbe: {httpGet: {path: /health, port: 8000}, periodSeconds: 10, failureThreshold: 180}
          livenessProbe: {httpGet: {path: /health, port: 8000}, timeoutSeconds: 10}
          volumeMounts: [{name: shm, mountPath: /dev/shm}]
      volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 8Gi}}]
---
apiVersion: v1
kind: Service
metadata: {name: speech}
spec:
  selector: {app: speech}
  ports: [{port: 8000}]
