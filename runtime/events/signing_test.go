package events

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestRotatedSecretIsAcceptedForItsGraceOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signedAt := time.Unix(1700000000, 0)
		header := http.Header{
			"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {"1700000000"},
			"Webhook-Signature": {"v1,b3RoZXI= v1,ehZEL34p4RtokJ76Mky/c6YT0NkxG/H/gdzahhXIyv0="},
		}
		time.Sleep(time.Until(signedAt) - RotationGrace + time.Second)
		secrets := signingSecrets{{Secret: "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"}}.rotated()
		time.Sleep(time.Until(signedAt))
		secrets = secrets.rotated() // which neither ends the first one's grace nor extends it
		if err := secrets.verify(header, []byte("{}")); err != nil {
			t.Errorf("within the grace: %v", err)
		}
		time.Sleep(2 * time.Second)
		if err := secrets.verify(header, []byte("{}")); !errors.Is(err, errBadSignature) {
			t.Errorf("after the grace: %v", err)
		}
	})
}

func TestRefusalHidesAQuotedSecret(t *testing.T) {
	got := newRefusal([]byte(`{"code":-32015,"message":"bad secret whsec_AAEC+/w= here"}`))
	if got.code != codeCallback || got.message != "bad secret whsec_… here" {
		t.Errorf("refusal = %+v", got)
	}
}
