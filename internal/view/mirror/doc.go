// Package mirror reads the stacks and bindings of a hub, once or continuously, as the user who runs the program. It only
// lists and watches. It drops the members' templates and values as they arrive, since those can be large or secret.
package mirror
