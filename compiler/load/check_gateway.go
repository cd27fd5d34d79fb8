package load

func (c *checker) checkGateway() {}
