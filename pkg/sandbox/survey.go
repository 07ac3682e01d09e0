package sandbox

import "github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"

// Survey reads the groups as they are now.
func (s *Sandbox) Survey() (quorum.Survey, error) {
	moment, err := s.Moment()
	return quorum.Survey{Moment: moment, Index: s.Index, Informers: s.Informers}, err
}
