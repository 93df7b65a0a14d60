//go:build !linux

package mirror

// An alarm never knows here that nothing has changed: a sandbox writes from a virtual machine.
type alarm struct{}

func newAlarm() *alarm      { return &alarm{} }
func (*alarm) watch(string) {}
func (*alarm) ring()        {}
func (*alarm) quiet() bool  { return false }
func (*alarm) close()       {}
