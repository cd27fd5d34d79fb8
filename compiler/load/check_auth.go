package load

func (c *checker) checkAuth() {}
