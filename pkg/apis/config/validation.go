package config

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate checks defaulted arguments.
func (a *VolumeZonePinArgs) Validate(path *field.Path) field.ErrorList {
	path = path.Child("zoneKeys")
	if len(a.ZoneKeys) == 0 {
		return field.ErrorList{field.Required(path, "name at least one node label")}
	}
	return validateKeys(a.ZoneKeys, path)
}

// Validate checks defaulted arguments.
func (a *VolumeZoneSpreadArgs) Validate(path *field.Path) field.ErrorList {
	errs := validateKeys(a.InstanceLabels, path.Child("instanceLabels"))
	for i, keys := range a.GroupLabels {
		at := path.Child("groupLabels").Index(i)
		if errs = append(errs, validateKeys(keys, at)...); len(keys) == 0 {
			errs = append(errs, field.Required(at, "name at least one pod label"))
		}
	}
	if known := []Asking{AskIfFound, AskAlways, AskNever}; !slices.Contains(known, a.AskForNodes) {
		errs = append(errs, field.NotSupported(path.Child("askForNodes"), a.AskForNodes, known))
	}
	errs = append(errs, validateWait(a.ZoneWait, path.Child("zoneWait"))...)
	errs = append(errs, validateWait(a.ZoneWaitWithAutoscaler, path.Child("zoneWaitWithAutoscaler"))...)
	errs = append(errs, validatePositive(a.DormantAfter, path.Child("dormantAfter"))...)
	return append(errs, validatePositive(a.SeatTimeout, path.Child("seatTimeout"))...)
}

func validateKeys(keys []string, path *field.Path) (errs field.ErrorList) {
	seen := sets.New[string]()
	for i, key := range keys {
		errs = append(errs, validation.ValidateLabelName(key, path.Index(i))...)
		if seen.Has(key) {
			errs = append(errs, field.Duplicate(path.Index(i), key))
		}
		seen.Insert(key)
	}
	return errs
}

func validatePositive(d Duration, path *field.Path) field.ErrorList {
	if d.Value() <= 0 {
		return field.ErrorList{field.Invalid(path, string(d), "must be a duration above zero, such as 5m")}
	}
	return nil
}

func validateWait(d Duration, path *field.Path) field.ErrorList {
	if value, err := time.ParseDuration(string(d)); err != nil || value < 0 {
		return field.ErrorList{field.Invalid(path, string(d), "must be a duration, such as 0s or 5m")}
	}
	return nil
}
