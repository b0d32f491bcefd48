package connection

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// MinTokenTTL is the shortest lifetime that an API server gives a token.
const MinTokenTTL = 10 * time.Minute

// These annotations store a Renewal on the Secret of a cluster whose token expires.
const (
	accountAnnotation = "fedstack.io/token-account"
	ttlAnnotation     = "fedstack.io/token-ttl"
	renewAtAnnotation = "fedstack.io/renew-at"
)

// Renewal says how a cluster's token is renewed. The zero value is for a token that does not expire.
type Renewal struct {
	// Account is the ServiceAccount in the member cluster that the token belongs to.
	Account types.NamespacedName
	// TTL is the lifetime to request for each token.
	TTL time.Duration
	// At is when the next renewal is due.
	At time.Time
}

// RenewalOf reads the annotations of a cluster's Secret. If the time cannot be parsed, the renewal is due at once.
func RenewalOf(secret *corev1.Secret) Renewal {
	var r Renewal
	r.Account.Namespace, r.Account.Name, _ = strings.Cut(secret.Annotations[accountAnnotation], "/")
	r.TTL, _ = time.ParseDuration(secret.Annotations[ttlAnnotation])
	r.At, _ = time.Parse(time.RFC3339, secret.Annotations[renewAtAnnotation])
	return r
}

// Request returns the request for a new token.
func (r Renewal) Request() *authenticationv1.TokenRequest {
	return &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(r.TTL.Seconds()))}}
}

// Lifetime returns how long a server has made a token last, which may be less than was requested.
func Lifetime(issued *authenticationv1.TokenRequest) time.Duration {
	return time.Duration(ptr.Deref(issued.Spec.ExpirationSeconds, 0)) * time.Second
}

// Store puts a new token in a cluster's Secret, in memory. A token that expires is due for renewal after a third of
// the lifetime that the server granted, so that it survives an outage as long as the other two thirds.
func (r Renewal) Store(secret *corev1.Secret, issued *authenticationv1.TokenRequest, now time.Time) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[TokenKey] = []byte(issued.Status.Token)

	if r.TTL == 0 {
		deleteRenewal(secret)
		return
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, accountAnnotation, r.Account.String())
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, ttlAnnotation, r.TTL.String())
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, renewAtAnnotation, now.Add(Lifetime(issued)/3).UTC().Format(time.RFC3339))
}

func deleteRenewal(secret *corev1.Secret) {
	delete(secret.Annotations, accountAnnotation)
	delete(secret.Annotations, ttlAnnotation)
	delete(secret.Annotations, renewAtAnnotation)
}

// DiscardToken removes the token from a cluster's Secret, in memory.
func DiscardToken(secret *corev1.Secret) {
	delete(secret.Data, TokenKey)
	deleteRenewal(secret)
}

// SecretBacking returns the Secret in the cluster whose deletion revokes a token. A token that expires has none.
func SecretBacking(token string) (secret types.NamespacedName, found bool) {
	var claims struct {
		Namespace string `json:"kubernetes.io/serviceaccount/namespace"`
		Name      string `json:"kubernetes.io/serviceaccount/secret.name"`
	}
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return secret, false
	}
	return types.NamespacedName{Namespace: claims.Namespace, Name: claims.Name}, claims.Name != ""
}
