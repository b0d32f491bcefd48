package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// StackQuery is a question to the controller from a user who cannot read
// the system namespace, or about a cluster that is behind an agent.
// fedstackctl creates it and watches for the answer, which is made with the
// rights of the query's namespace, or an administrator's for an editor of the
// system namespace. The input and the answer are encrypted, so only their
// recipients can read them. A query is deleted once it is answered, and after
// ten minutes in any case.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Question,type=string,JSONPath=`.spec.question.type`
// +kubebuilder:printcolumn:name=Stack,type=string,JSONPath=`.spec.question.stack`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type StackQuery struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the question.
	Spec StackQuerySpec `json:"spec"`

	// status is the controller's progress, and then its answer.
	// +optional
	Status StackQueryStatus `json:"status,omitzero"`
}

// StackQueryList is a list of queries.
//
// +kubebuilder:object:root=true
type StackQueryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []StackQuery `json:"items"`
}

// StackQuerySpec is what the asker writes.
type StackQuerySpec struct {
	// question says what is asked.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	Question Question `json:"question"`

	// publicKey is the asker's X25519 key in hexadecimal, for which the answer is
	// encrypted.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	PublicKey string `json:"publicKey"`

	// hasInput makes the controller publish a key, and wait for input.
	// +optional
	HasInput bool `json:"hasInput,omitempty"`

	// input is the latest part of the asker's files, encrypted for the key in
	// the status. It can only be added to an existing query, so it proves that
	// the asker may patch queries, as the edit role may and the view role may
	// not.
	// +optional
	Input *QueryPart `json:"input,omitempty"`
}

// QuestionType is a kind of question.
type QuestionType string

const (
	// QuestionClusters asks for the clusters that the namespace may use.
	QuestionClusters QuestionType = "Clusters"
	// QuestionObjects asks for the states of a stack's objects in a cluster.
	QuestionObjects QuestionType = "Objects"
	// QuestionManifest asks for the content of one of those objects.
	QuestionManifest QuestionType = "Manifest"
	// QuestionRender asks for the content of all of them.
	QuestionRender QuestionType = "Render"
	// QuestionDiff asks what applying the stack in the input would change.
	QuestionDiff QuestionType = "Diff"
	// QuestionRevisions asks how two revisions of a stack differ in a cluster.
	QuestionRevisions QuestionType = "Revisions"
	// QuestionGraph asks for a drawing of a stack's newest revision.
	QuestionGraph QuestionType = "Graph"
	// QuestionLeftovers asks for the objects that the namespace's stacks have
	// left in clusters.
	QuestionLeftovers QuestionType = "Leftovers"
	// QuestionRemoveLeftovers asks to remove the leftovers in the input. It is
	// answered only in the system namespace.
	QuestionRemoveLeftovers QuestionType = "RemoveLeftovers"
)

// Question is what a query asks. Its type decides which fields are read.
type Question struct {
	// type is Clusters, Objects, Manifest, Render, Diff, Revisions, Graph,
	// Leftovers or RemoveLeftovers. A controller refuses one that it does not know.
	// +kubebuilder:validation:MaxLength=63
	Type QuestionType `json:"type"`

	// stack is the name of a stack in the query's namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Stack string `json:"stack,omitempty"`

	// cluster is the name of a joined cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Cluster string `json:"cluster,omitempty"`

	// member limits the answer to one member of the stack.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Member string `json:"member,omitempty"`

	// object names an object of the stack, as in "Deployment shop/web".
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Object string `json:"object,omitempty"`

	// fromRevision is the number of the revision to compare with.
	// +optional
	FromRevision int64 `json:"fromRevision,omitempty"`

	// toRevision is the number of the revision to compare.
	// +optional
	ToRevision int64 `json:"toRevision,omitempty"`
}

// QueryPart is a piece of an encrypted message. Each part replaces the one
// before it, so the recipient must watch the query to get them all.
type QueryPart struct {
	// number counts the parts, from 1.
	// +kubebuilder:validation:Minimum=1
	Number int32 `json:"number"`

	// count is how many parts the message has.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	Count int32 `json:"count"`

	// data is at most 384 KiB of the message.
	// +kubebuilder:validation:MaxLength=524288
	Data []byte `json:"data"`
}

// QueryPhase is how far the controller has got with a query.
type QueryPhase string

const (
	// QueryQueued means that the query waits for its turn.
	QueryQueued QueryPhase = "Queued"
	// QueryRunning means that the controller reads the input, works out the
	// answer or writes it.
	QueryRunning QueryPhase = "Running"
	// QueryAnswered means that the status has the last part of the answer.
	QueryAnswered QueryPhase = "Answered"
	// QueryRefused means that there will be no answer.
	QueryRefused QueryPhase = "Refused"
)

// StackQueryStatus is what the controller writes.
type StackQueryStatus struct {
	// phase is Queued, Running, Answered or Refused. It goes back to Queued if
	// the controller restarts.
	// +optional
	Phase QueryPhase `json:"phase,omitempty"`

	// message says why the query is refused.
	// +optional
	Message string `json:"message,omitempty"`

	// lastHeartbeatTime is written every few seconds until there is an answer.
	// +optional
	LastHeartbeatTime metav1.Time `json:"lastHeartbeatTime,omitzero"`

	// publicKey is the X25519 key for which to encrypt the input. Its private
	// half is only in the controller's memory, and serves only this query.
	// +optional
	PublicKey string `json:"publicKey,omitempty"`

	// answer is the latest part of the answer.
	// +optional
	Answer *QueryPart `json:"answer,omitempty"`
}
