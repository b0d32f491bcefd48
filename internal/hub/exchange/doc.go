// Package exchange carries messages through a StackQuery, for the asker and the controller alike. A message is
// compressed, encrypted for a key that its recipient has only in memory, and cut into parts that fit an object. So
// neither other users of the namespace, nor audit logs, nor backups of the hub have its content.
//
// Its only request is the watch of one query.
package exchange
