package policy

import (
	"fmt"
	"testing"
)

func TestAHintThatIsAbsentOrMalformedAssumesTheWorst(t *testing.T) {
	const worst = "map[destructiveHint:true idempotentHint:false openWorldHint:true readOnlyHint:false]"
	for annotations, want := range map[string]string{
		``:     worst,
		`null`: worst,
		`{"readOnlyHint":"true","destructiveHint":null}`: worst,
		`{"readOnlyHint":true,"title":"A"}`:              "map[destructiveHint:false idempotentHint:false openWorldHint:true readOnlyHint:true title:A]",
		`{"readOnlyHint":true,"destructiveHint":true}`:   "map[destructiveHint:true idempotentHint:false openWorldHint:true readOnlyHint:true]",
	} {
		if got := fmt.Sprint(withDefaults([]byte(annotations))); got != want {
			t.Errorf("%s gave %s", annotations, got)
		}
	}
}
