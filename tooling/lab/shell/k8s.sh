#!/bin/bash
# The k8s box: a cluster of one node with the lab's images.
# shellcheck source=daemons.sh
. shell/daemons.sh

node_ip=10.213.0.1 # the kubelet refuses a loopback address
cert=$PWD/config/tls.crt key=$PWD/config/tls.key
export KUBECONFIG=$PWD/config/kubeconfig

# The kubelet would change these sysctls for the whole machine (always overcommit, panic on an oops), so it gets copies.
cover_sysctls() {
  local name copy
  for name in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_maxkeys,keys/root_maxbytes}; do
    copy=config/sysctl-${name##*/}
    cat "/proc/sys/$name" >"$copy"
    mount --bind "$copy" "/proc/sys/$name"
  done
}

start_api_server() {
  # One key and certificate serve as the CA, as the server and client certificates, and to sign service account tokens.
  # Every exec makes two TLS handshakes, and an elliptic-curve key signs them much faster than an RSA key.
  openssl ecparam -genkey -name prime256v1 -noout -out "$key"
  openssl req -config /dev/null -x509 -key "$key" -days 365 -subj /CN=lab \
    -addext basicConstraints=CA:TRUE -addext "subjectAltName=IP:127.0.0.1,IP:$node_ip" -out "$cert" 2>/dev/null
  # etcd keeps its data in memory. It has no peers, so its heartbeat can be slow.
  start etcd etcd --data-dir /run/etcd --heartbeat-interval 100 --election-timeout 500
  start kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --advertise-address $node_ip --service-cluster-ip-range 10.213.3.0/24 \
    --tls-cert-file "$cert" --tls-private-key-file "$key" \
    --token-auth-file config/tokens.csv --authorization-mode RBAC \
    --service-account-issuer lab --service-account-key-file "$key" --service-account-signing-key-file "$key" \
    --kubelet-client-certificate "$cert" --kubelet-client-key "$key" --kubelet-preferred-address-types InternalIP \
    --enable-priority-and-fairness=false --endpoint-reconciler-type none --profiling=false \
    --disable-admission-plugins TaintNodesByCondition # no controller runs that would lift the taint
}

start_controllers() {
  local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 --kube-api-qps 1000 --kube-api-burst 1000)
  start kube-scheduler kube-scheduler "${common[@]}"
  start kube-controller-manager kube-controller-manager "${common[@]}" --root-ca-file "$cert" \
    --controllers namespace,serviceaccount,root-ca-cert-publisher,resourcequota,garbagecollector,disruption,persistentvolume-binder,pvc-protection
}

is_node_ready() { [[ $(kubectl get node lab --output 'jsonpath={.status.conditions[*].reason}') == *KubeletReady* ]]; }

control/busybox ip address add $node_ip/32 dev lo
cover_sysctls
# A pod can get a noexec volume only from its node.
mkdir /run/noexec
mount -t tmpfs -o noexec tmpfs /run/noexec
start_api_server
start_container_runtime
ctr --namespace k8s.io images import images.tar >/dev/null
await kubectl get --raw /readyz
start_controllers
start kubelet kubelet --config config/kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip $node_ip
await is_node_ready
await kubectl get serviceaccount/default configmap/kube-root-ca.crt
serve
