package load

func (c *checker) checkRemote() {}
