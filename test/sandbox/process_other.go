//go:build !linux

package sandbox

import "syscall"

// childAttributes keeps Ctrl-C from reaching the servers out of order.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
